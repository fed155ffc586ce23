"""The independent judge. It imports the contract and parsing libraries, and nothing else of ours."""
