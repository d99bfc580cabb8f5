"""What is believed about raters and grades, apart from how it is computed."""
