"""The scikit-learn classes, and the public functions that unwrap them."""
