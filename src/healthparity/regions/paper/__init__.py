"""The studies of Smolyak et al., and what they published."""
