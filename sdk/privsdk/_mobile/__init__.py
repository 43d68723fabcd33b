"""Converting model folders for a minimal build of ONNX Runtime, which loads only its own format."""
