"""Using a trained model on new footage: locating a moment in a video, and searching a folder."""
