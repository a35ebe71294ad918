import { render } from "preact";
import "./tokens.css";

render(<h1>Crewroom</h1>, document.body);
