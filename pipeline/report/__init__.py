"""Single HTML files that show scores, and the evidence behind an answer."""
