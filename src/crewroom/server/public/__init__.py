"""What is served without an account: `/_now`, and public channels as HTML and Markdown."""
