"""What each study draws, its true values, and the methods it compares."""
