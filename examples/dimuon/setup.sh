# Bash sources this before each command. An experiment would source its release from /cvmfs here.
source ~/dimuon-venv/bin/activate
