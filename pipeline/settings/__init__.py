"""What a user can set, and how the built-in settings and the user's are combined."""
