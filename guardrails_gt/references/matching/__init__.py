"""Finding the references that a question asks for."""
