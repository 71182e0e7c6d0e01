"""Tables and matrices that Kaldi wrote or reads, of this release and of others."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import chainlat

PUBLIC = {
    "kaldi-io/feats.ark": (chainlat.MATRIX, "copy-matrix"),
    "kaldi-io/feats_ascii.ark": (chainlat.MATRIX, "copy-matrix"),
    "kaldi-io/feats_compressed.ark": (chainlat.MATRIX, "copy-matrix"),
    "kaldi-io/conf.ark": (chainlat.VECTOR, "copy-vector"),
    "kaldi-io/ali.ark": (chainlat.ALIGNMENT, "copy-int-vector"),
    "kalpy/cmvn.ark": (chainlat.MATRIX, "copy-matrix"),
    "kalpy/feats.1.ark": (chainlat.MATRIX, "copy-matrix"),
}


def copy(record_type, rspecifier, wspecifier):
    records = chainlat.read_table(rspecifier, record_type, allow_commands=True)
    chainlat.write_table(wspecifier, record_type, records)


@pytest.mark.parametrize("mode", ["ark", "ark,t"])
@pytest.mark.parametrize("name", PUBLIC)
def test_other_peoples_archives_are_copied_as_kaldi_copies_them(
    kaldi, shared, tmp_path, name, mode
):
    record_type, program = PUBLIC[name]
    source, target = f"ark:{shared}/public/{name}", f"{mode},scp:{tmp_path}/ark,{tmp_path}/scp"
    kaldi(program, source, target)
    theirs = [(tmp_path / part).read_bytes() for part in ("ark", "scp")]
    assert all(theirs)
    copy(record_type, source, target)
    assert [(tmp_path / part).read_bytes() for part in ("ark", "scp")] == theirs


@pytest.mark.parametrize("method", [2, 3, 5])
def test_lists_with_ranges_and_commands_read_as_in_kaldi(kaldi, tmp_path, method):
    matrices = np.random.default_rng(method).normal(size=(2, 30, 9))
    chainlat.write_table(f"ark:{tmp_path}/full", chainlat.MATRIX, zip("ab", matrices, strict=True))
    options = ("--compress", f"--compression-method={method}")
    kaldi("copy-feats", *options, f"ark:{tmp_path}/full", f"ark,scp:{tmp_path}/ark,{tmp_path}/scp")
    a, b = (tmp_path / "scp").read_text().split()[1::2]
    command = f"tail -c +3 {tmp_path}/ark |"
    places = [f"{a}[3:4]", f"{a}[:,2:8]", f"{b}[20:31,0:0]", a, f"{a}[0:0]", command]
    (tmp_path / "list").write_text("".join(f"k{i} {place}\n" for i, place in enumerate(places)))
    theirs = kaldi("copy-matrix", f"scp:{tmp_path}/list", "ark:-").stdout
    for options in ("scp", "scp,bg,p,s,cs,o,t", "scp,np,ns,ncs,no,b"):
        copy(chainlat.MATRIX, f"{options}:{tmp_path}/list", f"ark:{tmp_path}/ours")
        assert (tmp_path / "ours").read_bytes() == theirs
    expected = dict(chainlat.read_table(f"ark:{tmp_path}/ours", chainlat.MATRIX))
    with chainlat.TableLookup(
        f"scp:{tmp_path}/list", chainlat.MATRIX, allow_commands=True
    ) as table:
        for key in reversed(expected):
            assert_array_equal(table[key], expected[key])
