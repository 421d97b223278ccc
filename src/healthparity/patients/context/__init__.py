"""What only the user can say of a model: its purpose, its questions and its words."""
