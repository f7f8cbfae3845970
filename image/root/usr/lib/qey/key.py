"""What qey.service runs. Python starts without its site module, which would slow the boot."""

import gc
import sys

if __name__ == "__main__":
    sys.path.append("/usr/lib/python3/dist-packages")
    gc.disable()  # until the key is ready
    from qey.key import appliance

    appliance.main()
