"""Running a trained model on many images, and measuring how good its predictions are."""
