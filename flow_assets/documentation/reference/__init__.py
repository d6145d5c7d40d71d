"""What is made from the models: the JSON Schema for editors, and the reference pages."""
