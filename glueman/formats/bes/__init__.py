"""OGSA-BES: attributes documents with embedded GLUE, and the SOAP messages that carry them."""
