"""Reproduce the results of the BIRD and NPBin papers."""

import sys

from validation import bird_paper, npbin_paper

if __name__ == "__main__":
    print("## BIRD")
    bird_status = bird_paper.main()
    print("\n## NPBin")
    sys.exit(npbin_paper.main() or bird_status)
