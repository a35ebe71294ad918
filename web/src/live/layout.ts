// Where the nodes go. This file, with d3-force, loads only when the network is first drawn.
import {
  forceCollide,
  forceLink,
  forceManyBody,
  forceSimulation,
  forceX,
  forceY,
  type SimulationNodeDatum,
} from "d3-force";

export type Places = Map<string, { x: number; y: number }>;

interface Body extends SimulationNodeDatum {
  handle: string;
}

/** Whoever has a place keeps it, and newcomers settle around them. `shape` is width by height. */
export function arrange(
  handles: string[],
  edges: { source: string; target: string }[],
  earlier: Places,
  shape: number,
): Places {
  const bodies = handles.map((handle): Body => {
    const at = earlier.get(handle);
    return { handle, ...at, fx: at?.x, fy: at?.y };
  });
  if (handles.some((handle) => !earlier.has(handle))) {
    const ties = edges.map(({ source, target }) => ({ source, target }));
    const crowded = handles.length > 40;
    forceSimulation(bodies)
      .force(
        "ties",
        forceLink<Body, (typeof ties)[number]>(ties)
          .id((body) => body.handle)
          .distance(crowded ? 60 : 110),
      )
      .force("apart", forceManyBody().strength(crowded ? -30 : -300))
      .force("room", forceCollide(29).iterations(3))
      .force("x", forceX().strength(0.07 / shape))
      .force("y", forceY().strength(0.07 * shape))
      .stop()
      .tick(300);
  }
  return new Map(bodies.map(({ handle, x = 0, y = 0 }) => [handle, { x, y }]));
}
