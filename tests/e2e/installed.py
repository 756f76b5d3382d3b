"""An installation to test: the prefix INSTALLED below DESTDIR, or a staged one of this build."""

import atexit
import functools
import os
import pathlib
import shutil
import subprocess
import tempfile

from support import BUILD, ENVIRONMENT, PATIENCE, Case, unsanitized

CC, CXX = os.environ["CC"].split(), os.environ["CXX"].split()
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
plain_build = unsanitized("it is the plain build that users get")


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options)


@functools.cache
def installation():
    """The staging directory or "", and the prefix within it."""
    if "INSTALLED" in os.environ:
        stage = os.environ.get("DESTDIR", "")
        return stage, pathlib.Path(stage + os.environ["INSTALLED"]).resolve()
    stage = pathlib.Path(tempfile.mkdtemp(prefix="flightrec-stage-")).resolve()
    atexit.register(shutil.rmtree, stage)
    clean = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    output("make", "-s", "-C", BUILD, "install", f"DESTDIR={stage}", env=clean,
           stderr=subprocess.STDOUT)
    return str(stage), next(stage.glob("**/bin/recctl")).parent.parent


@plain_build
class InstalledCase(Case):
    @classmethod
    def setUpClass(cls):
        cls.stage, cls.prefix = installation()
        cls.library = [*cls.prefix.glob("lib*/libflightrec.so"),
                       *cls.prefix.glob("lib/*/libflightrec.so")][0]
        cls.environment = {
            **ENVIRONMENT, "PATH": f"{cls.prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(cls.library.parent / "pkgconfig"),
            "PKG_CONFIG_SYSROOT_DIR": cls.stage, "LD_LIBRARY_PATH": str(cls.library.parent)}

    def flags(self, *options):
        return output("pkg-config", *options, "flightrec", env=self.environment).split()

    def static_flags(self):
        return [flag.replace("-lflightrec", "-l:libflightrec.a")
                for flag in self.flags("--libs", "--static")]

    def recctl(self, *arguments, **options):
        return super().recctl(*arguments, program=self.prefix / "bin/recctl", **options)
