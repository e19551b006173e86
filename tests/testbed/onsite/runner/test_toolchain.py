"""A sandbox shows the tools and libraries that the judge's environment names, or says what to add."""

import os

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.job import MB, Limits
from testbed.onsite.runner.sandbox import toolchain
from testbed.onsite.runner.sandbox.executor import Executor
from testbed.onsite.runner.sandbox.isolation import Sandbox

pytestmark = pytest.mark.usefixtures("system_toolchain")


@pytest.fixture
def module(tmp_path):
    """A compiler's installation."""
    prefix = tmp_path / "apps/gcc-99"
    for name in ("bin/gcc", "bin/sitecc", "lib64/libgomp.so.1", "sbin/sbatch"):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text("#!/bin/sh\necho 99\n")
        (prefix / name).chmod(0o755)
    return prefix


@pytest.fixture
def sandbox(tmp_path_factory):
    def make(*extra_paths, private=()):
        work = tmp_path_factory.mktemp("work")
        return Executor(work, sandbox=True, extra_paths=list(map(str, extra_paths)), private=list(private))

    return make


def to_add(sandbox, *extra_paths, **options):
    with pytest.raises(SiteFault) as fault:
        sandbox(*extra_paths, **options)
    return str(fault.value).removeprefix("Add ").partition(" to the site's extra paths.")[0]


def gcc_says(executor):
    return executor.run(["gcc"], executor.work / "clock", Limits(30, 64 * MB, MB, MB, 8)).output


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PATH", "{}/bin:/usr/bin"),
        ("CC", "env {}/bin/sitecc -m64"),
        ("MPICH_CC", "{}/bin/sitecc"),
        ("LD_LIBRARY_PATH", "/usr/lib:{}/lib64/"),
        ("LIBRARY_PATH", "{}/bin/../lib64"),
        ("JAVA_HOME", "{}"),
    ],
)
def test_the_installation_to_add_is_named(sandbox, module, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value.format(module))
    assert to_add(sandbox) == str(module)
    assert isinstance(sandbox(module).isolation, Sandbox)


def test_a_link_needs_its_target_shown(sandbox, module, tmp_path, monkeypatch):
    (view := tmp_path / "view").mkdir()
    (view / "gcc").symlink_to("../apps/gcc-99/bin/gcc")
    monkeypatch.setenv("PATH", f"{view}:{os.defpath}")
    assert to_add(sandbox, module) == str(view)
    assert to_add(sandbox, view) == str(module)
    assert gcc_says(sandbox(view, module)) == b"99\n"


def test_an_extra_path_that_is_a_link_shows_its_target_only_under_its_own_name(sandbox, module, monkeypatch):
    (latest := module.with_name("latest")).symlink_to(module)
    monkeypatch.setenv("PATH", f"{latest}/bin:{os.defpath}")
    assert gcc_says(sandbox(latest)) == b"99\n"
    assert to_add(sandbox, module) == str(latest)


def test_software_in_a_covered_folder_has_to_be_named_itself(sandbox, module, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{module}/bin:{os.defpath}")
    assert to_add(sandbox, tmp_path, private=[module.parent]) == str(module)
    assert gcc_says(sandbox(tmp_path, module, private=[module.parent])) == b"99\n"


def test_folders_that_give_a_build_nothing_need_not_be_shown(sandbox, module, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("PATH", f"{module}/sbin:{os.defpath}:{module}/bin")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/nowhere::.:{tmp_path}/empty:/lib")
    assert gcc_says(sandbox()) != b"99\n"


def test_a_library_of_the_linkers_cache_matters_if_the_system_has_another(sandbox, module, monkeypatch):
    monkeypatch.setattr(toolchain, "LINKER_CACHE", cache := module / "ld.so.cache")
    cache.write_text(f"\0{module}/lib64/libgomp.so.1\0/usr/lib/libc.so.6\0")
    sandbox()
    cache.write_text(f"\0{module}/lib64/libgomp.so.1\0/usr/lib/libgomp.so.1\0")
    assert to_add(sandbox) == str(module)
