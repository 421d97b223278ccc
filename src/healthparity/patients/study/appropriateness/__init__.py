"""Whether the data and the purpose suit the model."""
