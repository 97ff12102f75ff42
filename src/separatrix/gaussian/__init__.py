"""The methods that need only each class's moments: LDA, QDA, naive Bayes and least squares."""
