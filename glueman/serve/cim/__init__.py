"""CIM operations over HTTP (DSP0200). Only the module `handler` does I/O."""
