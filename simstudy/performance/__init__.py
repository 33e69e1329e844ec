"""Performance measures and their Monte Carlo errors, from the replicate table alone."""
