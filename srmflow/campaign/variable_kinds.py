"""Sorts the variables of the user's shell by what they mean to a payload."""

import re

OF_THE_MACHINE = re.compile(
    r"(?i:_CONDOR_).*|(SRMFLOW|X509_USER|X509_CERT|APPTAINER|SINGULARITY|SLURM|PBS)_.*|BEARER_TOKEN.*"
    r"|TMPDIR|TMP|TEMP|PWD|(CUDA|ROCR|HIP)_VISIBLE_DEVICES"
)
"""They come from the job's machine or from the worker, whatever `getenv` says."""

OF_THE_USER = re.compile(
    r"HOME|USER|LOGNAME|KRB5CCNAME|XDG_RUNTIME_DIR|SSL_CERT_(FILE|DIR)|(?i:(https?|no|all)_proxy)"
)
"""They say who runs the job, and how it reaches other hosts."""

WHERE_SOFTWARE_IS = re.compile(
    r"PATH|\w*LIBRARY_PATH|CPATH|\w+_INCLUDE_PATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH|CLASSPATH|PERL5LIB"
    r"|PYTHON(PATH|HOME|USERBASE)|VIRTUAL_ENV|(CONDA|MAMBA)_(PREFIX|EXE|ROOT_PREFIX)|PYENV_ROOT|SPACK_ROOT"
    r"|(JAVA|CUDA|MPI|R)_HOME|CUDA_PATH|OPAL_PREFIX|R_LIBS(_USER|_SITE)?|JULIA_(DEPOT_PATH|LOAD_PATH|PROJECT)"
    r"|MODULEPATH|MODULESHOME|MODULES_CMD|LMOD_(CMD|DIR|PKG|ROOT)|BASH_FUNC_(module|_module_raw|ml)\W+"
    r"|ROOTSYS|G4\w+DATA|GEANT4_DATA_DIR|PYTHIA8(DATA)?|LHAPDF_DATA_PATH|LHAPATH|RIVET_\w+_PATH"
    r"|CMSSW_(BASE|RELEASE_BASE|SEARCH_PATH|DATA_PATH)|SCRAM_ARCH|VO_\w+_SW_DIR|ATLAS_LOCAL_ROOT_BASE"
)
"""Named one by one, since a user's own DATA_DIR or CARD_PATH is a setting."""

_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|SHELL|TERM|DISPLAY|HOSTNAME|COLUMNS|LINES|PS\d|(SSH|XDG|DBUS|CONDA|AWS)_\w+"
    r"|(?i:\w*(token|proxy|secret|passw)\w*)"
)
"""They change with each login, as a credential does when it is renewed."""


def is_setting(name: str) -> bool:
    """Whether another value may mean another result."""
    kinds = (OF_THE_MACHINE, OF_THE_USER, WHERE_SOFTWARE_IS, _OF_THE_SESSION)
    return not any(kind.fullmatch(name) for kind in kinds)
