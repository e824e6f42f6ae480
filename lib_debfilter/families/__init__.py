"""What differs from one kind of model to the next. Nothing else knows of rows, layers or latent channels."""
