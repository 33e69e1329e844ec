"""Dynamic predictors behind one interface: the joint model and its Cox-based rivals."""
