"""Dated clinical scores, such as a questionnaire's, which a study keeps beside the voice."""
