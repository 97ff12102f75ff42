"""A model as SQL or ONNX, with all its preprocessing."""
