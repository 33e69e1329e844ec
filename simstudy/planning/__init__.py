"""The sample size of a validation study."""
