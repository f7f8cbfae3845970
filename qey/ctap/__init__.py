"""Answers the commands of CTAP2 and U2F.

It knows no reports. Section numbers are those of CTAP 2.1.
"""
