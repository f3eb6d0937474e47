"""What users write and read: the typed models, their names, and the schemas that are generated from them."""
