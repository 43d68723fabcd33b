"""The arithmetic of the named measures and of their change, as it is exported to ONNX."""
