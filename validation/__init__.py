"""What QA runs: a protocol in, evidence out."""
