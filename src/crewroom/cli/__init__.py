"""The crewroom command. Each group of commands is loaded only when it is used."""
