"""Video files in, frames by time out."""
