"""Quicker equivalents of torch on a CPU, in NumPy and, where they are installed, ONNX Runtime and OpenCV."""
