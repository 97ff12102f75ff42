"""What a fitted model says about its terms: errors, intervals, tests and diagnostics."""
