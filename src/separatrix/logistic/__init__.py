"""Logistic regression: maximum likelihood, ridge and Firth's estimate."""
