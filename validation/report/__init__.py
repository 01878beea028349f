"""A record as HTML, PDF, JUnit XML and Markdown. Nothing here computes a statistic."""
