"""afterplay"""
