"""Tables, reference values and checks that many tests share."""
