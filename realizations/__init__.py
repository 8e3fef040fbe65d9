"""How the model maps to each format, with the generated schemas and a worked example."""
