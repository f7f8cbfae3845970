"""CTAP2 and U2F commands. Knows no reports. Section numbers are those of CTAP 2.1."""
