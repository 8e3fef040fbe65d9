"""Names, versions, descriptions and handles in the layouts of EasyBuild, Spack and sites."""

import pytest

import glueman
from tests.modules.support import index_applications, run_modules, write_tree
from tests.modules.tools import EnvironmentModules, Lmod
from tests.providers.support import get_extensions
from tests.support.data import round_trip

DESCRIPTION = "Computes [sparse] {matrix} sums, for $0: see #1"
URL = "https://example.org/~a/b%20c?d=e#f"


def format_easybuild_lua(version):
    return f"""help([==[
Description
===========
whatis("not this")
]==])

whatis([==[Description: {DESCRIPTION.replace(", ", ",\n ")}
]==])
whatis([==[Homepage: {URL}]==])
whatis([==[Extensions: a-1.0, b-2.0]==])

local root = "/software"
setenv("EBVERSIONTOOL", "{version}")
"""


def format_easybuild_tcl(version):
    return f"""#%Module
proc ModulesHelp {{ }} {{
    puts stderr {{
module-whatis {{not this}}
    }}
}}
module-whatis {{Description: Computes \\[sparse\\] \\{{matrix\\}} sums,
 for $0: see #1 - Homepage: {URL}}}
setenv\tEBVERSIONTOOL\t\t"{version}"
"""


def format_spack_lua(name, version):
    return f"""-- -*- lua -*-
-- Module file created by spack (https://github.com/spack/spack) on 2026-01-01 00:00:00
--
-- {name}@{version}+shared build_system=makefile platform=linux os=rocky9 target=zen3/4abcdef
--

whatis([[Name : {name}]])
whatis([[Version : {version}]])
whatis([[Target : zen3]])
whatis([[Short description : {DESCRIPTION}]])
whatis([[Configure options : --enable-shared]])
"""


def format_spack_tcl(name, version):
    return f"""#%Module1.0
## Module file created by spack (https://github.com/spack/spack) on 2026-01-01 00:00:00
##
## {name}@={version}%gcc@12.3.0+shared arch=linux-rocky9-zen3/4abcdef
##

module-whatis {{{DESCRIPTION}}}
"""


SITE_TCL = """#%Module
set kind {[sparse] {matrix}} ;# A comment
module-whatis "Name: [module-info name]"
module-whatis Computes "${kind} sums," \\
    "for \\$0: see #1"
"""
SITE_LUA = """local kind = '[sparse] {matrix}' -- A comment
whatis("Name: " .. myModuleName())
whatis "Category: tools"
whatis("Description: Computes " .. kind .. " sums,\\n" ..
       "for $0: see #1")
"""
LAYOUTS = {
    "Python/3.11.3-GCCcore-12.3.0.lua": (format_easybuild_lua("3.11.3"), "Python", "3.11.3", "GCCcore-12.3.0"),
    "GCC/7.3.0-2.30": (format_easybuild_tcl("7.3.0-2.30"), "GCC", "7.3.0-2.30", None),
    "foss/2023a": (format_easybuild_tcl("2023a"), "foss", "2023a", None),
    "MATLAB/2023b-r5.lua": (format_easybuild_lua("2023b"), "MATLAB", "2023b", "r5"),
    "chem/CP2K/9.1-foss-2022a-CUDA-11.7": (format_easybuild_tcl("9.1"), "chem/CP2K", "9.1", "foss-2022a-CUDA-11.7"),
    "Compiler/GCC/12.3.0/OpenMPI/4.1.5.lua": (format_easybuild_lua("4.1.5"), "OpenMPI", "4.1.5", None),
    "zlib/1.3-4abcdef.lua": (format_spack_lua("zlib", "1.3"), "zlib", "1.3", "4abcdef"),
    "zlib/1.2-gcc-12.3.0-4abcdef": (format_spack_tcl("zlib", "1.2"), "zlib", "1.2", "gcc-12.3.0-4abcdef"),
    "py-six-1.16-gcc-12.3.0-4abcdef": (format_spack_tcl("py-six", "1.16"), "py-six", "1.16", "gcc-12.3.0-4abcdef"),
    "gcc/12.3/hdf5/12.3-mpi": (format_spack_tcl("hdf5", "12.3"), "hdf5", "12.3", "mpi"),
    "mkl/2024.0": (format_spack_tcl("intel-oneapi-mkl", "2024.0"), "mkl", "2024.0", None),
    "amrex/develop-4abcdef": (format_spack_tcl("amrex", "develop"), "amrex", "develop", "4abcdef"),
    "bfold/2021.5/gnu-10.2.0": (SITE_TCL, "bfold", "2021.5", "gnu-10.2.0"),
    "fftw/3.3/gcc/12.3.lua": (SITE_LUA, "fftw", "3.3", "gcc/12.3"),
    "gcc/12.3/openmpi/4.1/netcdf/4.9": (SITE_TCL, "netcdf", "4.9", None),
    "apps/3dna/2.4": (SITE_TCL, "apps/3dna", "2.4", None),
    "apps/vasp/6.4_intel2023/mpi": (SITE_TCL, "apps/vasp", "6.4", "intel2023/mpi"),
    "intel/17/17.0.1.lua": (SITE_LUA, "intel", "17.0.1", None),
    "openmpi/gcc/64/4.1.5": (SITE_TCL, "openmpi/gcc/64", "4.1.5", None),
    "geant4/11.2-beta1": (SITE_TCL, "geant4", "11.2-beta1", None),
    "tool/site-latest": (SITE_TCL, "tool", "site-latest", None),
    "python-3.12": (SITE_TCL, "python", "3.12", None),
}


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    files = {path: layout[0] for path, layout in LAYOUTS.items()}
    files["zlib/.version"] = "#%Module\nset ModulesVersion 1.3-4abcdef"
    snapshot, warnings = run_modules([write_tree(tmp_path_factory.mktemp("tree"), files)])
    assert warnings == ""
    return snapshot


@pytest.mark.parametrize("path", LAYOUTS)
def test_modules_splits_name_version_and_build(snapshot, path):
    application = index_applications(snapshot)[path.removesuffix(".lua")]
    actual = application["AppName"], application["AppVersion"], get_extensions(application).get("Build")
    assert actual == LAYOUTS[path][1:]
    assert application["Description"] == DESCRIPTION
    assert application["Repository"] == (URL if "EBVERSION" in LAYOUTS[path][0] else None)


def dump_applications(snapshot):
    return {
        value: (application.values | {"Extension": get_extensions(application)})
        for value, application in index_applications(snapshot).items()
    }


@pytest.mark.parametrize("format_name", ["ini", "json", "ldif", "xml", "xml-arc"])
def test_modules_output_survives_round_trip(snapshot, format_name):
    restored_snapshot, losses = round_trip(snapshot, format_name)
    assert losses == []
    assert dump_applications(restored_snapshot) == dump_applications(snapshot)


def test_modules_output_loses_only_repository_in_nested_xml(snapshot):
    """That schema has no element for the attribute."""
    restored_snapshot, losses = round_trip(snapshot, "xml-nested")
    assert {loss.attribute for loss in losses} == {"Repository"}
    expected = dump_applications(snapshot)
    for values in expected.values():
        values.pop("Repository", None)
    assert dump_applications(restored_snapshot) == expected


@pytest.mark.parametrize("format_name", ["sql", "mof"])
def test_modules_output_is_written_without_loss(snapshot, format_name):
    losses = []
    document = glueman.render(snapshot, format_name, losses=losses)
    assert losses == []
    assert "foss-2022a-CUDA-11.7" in document


def write_hierarchy(root, is_lua):
    """Write two compilers, of which one is hidden, each with an MPI, and a library for each MPI."""

    def format_module(*tree_components):
        if is_lua:
            path = ", ".join(['os.getenv("MODULEPATH_ROOT")', *map(repr, tree_components)])
            return f'local tree = pathJoin({path})\nif isDir(tree) then prepend_path("MODULEPATH", tree) end'
        return f"#%Module\nmodule use [file join {root} {' '.join(tree_components)}]"

    files = {
        "Core/gcc/12": format_module("Compiler", "gcc"),
        "Core/intel/.21": format_module("Compiler", "intel"),
        "Core/unused/1": format_module("Compiler", "missing"),
        "Compiler/gcc/mpich/4": format_module("MPI", "gcc"),
        "Compiler/intel/mpich/4": format_module("MPI", "intel"),
        "MPI/gcc/fftw/3": format_module("Core"),
        "MPI/intel/fftw/3": "" if is_lua else "#%Module",
        "MPI/unreachable/fftw/2": "" if is_lua else "#%Module",
    }
    write_tree(root, {name + ".lua" * is_lua: text for name, text in files.items()})


@pytest.mark.parametrize(("tool_type", "is_lua"), [(Lmod, True), (Lmod, False), (EnvironmentModules, False)])
def test_modules_publishes_loadable_handles_for_hierarchy(tmp_path, tool_type, is_lua):
    write_hierarchy(tmp_path, is_lua)
    variables = {"MODULEPATH_ROOT": str(tmp_path)}
    snapshot, warnings = run_modules([tmp_path / "Core"], env=variables)
    applications = index_applications(snapshot)
    assert warnings == ""
    assert sorted(applications) == [
        "gcc/12",
        "gcc/12 mpich/4",
        "gcc/12 mpich/4 fftw/3",
        "intel/.21 mpich/4",
        "intel/.21 mpich/4 fftw/3",
        "unused/1",
    ]
    assert len(glueman.query(snapshot, "ApplicationEnvironment")) == 4
    assert dump_applications(round_trip(snapshot, "ldif")[0]) == dump_applications(snapshot)

    tool = tool_type([tmp_path / "Core"], variables=variables)
    assert tool.load("fftw/3") is None
    for value in applications:
        assert tool.load(*value.split()).full_name == value.split()[-1]
