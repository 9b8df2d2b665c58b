"""The tables of sequencing tools, their taxonomy, and the default that follows from them."""

import re
import zipfile

import biom
import h5py
import numpy as np
import pandas as pd
import pytest

import quadrat
from quadrat import QuadratError, read_survey
from quadrat.reading.formats import limits

LINEAGES = [
    "k__Bacteria;p__Firmicutes;c__C;o__O;f__Lachnospiraceae;g__Blautia;s__obeum",
    "k__Bacteria;p__Firmicutes;c__C;o__O;f__Lachnospiraceae;g__Blautia;s__",
    "k__Bacteria;p__Firmicutes;c__C;o__O;f__Lachnospiraceae;g__;s__",
    "k__Bacteria;p__Bacteroidetes;c__B;o__P;f__Prevotellaceae;g__Prevotella;s__copri",
]
IDS, SAMPLES = ["f1", "f2", "f3", "f4"], [f"S{n}" for n in range(12)]
READS = pd.DataFrame(np.random.default_rng(1).negative_binomial(1, 0.02, (12, 4)), SAMPLES, IDS)
GENERA = {"Blautia": READS.f1 + READS.f2, "unclassified Lachnospiraceae": READS.f3, "Prevotella": READS.f4}
TAXONOMY = "Feature ID\tTaxon\tConfidence\n" + "".join(f"{n}\t{t}\t0.9\n" for n, t in zip(IDS, LINEAGES, strict=True))


def assert_counts(survey, expected):
    expected = pd.DataFrame(expected)
    assert survey.counts.attrs == {"relative": True}
    pd.testing.assert_frame_equal(survey.counts, expected, check_dtype=False, check_names=False, check_like=True)


def biom_file(path, form, described=True):
    about = [{"taxonomy": own.split(";")} for own in LINEAGES], [{"diet": "ab"[n % 2]} for n in range(12)]
    table = biom.Table(READS.T.to_numpy(), IDS, SAMPLES, *(about if described else ()))
    if form == "json":
        path.write_text(table.to_json("test"))
    else:
        with h5py.File(path, "w") as file:
            table.to_hdf5(file, "test")
    return path


def artifact(path, kind, name, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("1234/metadata.yaml", f"uuid: 1234\ntype: {kind}\n")
        archive.writestr("1234/provenance/metadata.yaml", "type: Other\n")
        archive.writestr(f"1234/data/{name}", content)
    return path


@pytest.mark.parametrize("form", ["json", "hdf5"])
def test_biom(tmp_path, monkeypatch, form):
    survey = read_survey(path := biom_file(tmp_path / "table.biom", form))
    assert_counts(survey, READS)
    assert survey.sites.diet.tolist() == ["a", "b"] * 6 and survey.taxonomy.genus["f4"] == "Prevotella"
    assert list(survey.labels.values())[:3] == ["Blautia obeum (f1)", "Blautia (f2)", "Lachnospiraceae (f3)"]
    assert list(read_survey(path, taxonomy="none").labels.values()) == IDS
    assert_counts(read_survey(path, rank="genus"), GENERA)
    part = read_survey(path, {"keep": {"diet": "a"}}, drop_species="f2")
    assert_counts(part, READS[::2].drop(columns="f2"))
    assert part.totals.tolist() == READS[::2].sum(axis=1).tolist()
    monkeypatch.setitem(limits.LIMITS, "cells", 40)
    assert read_survey(path, drop_species="f2").counts.shape == (12, 3)
    with pytest.raises(QuadratError, match="limit of 40 cells"):
        read_survey(path)


def test_qiime_artifacts_and_metadata(tmp_path, save):
    content = biom_file(tmp_path / "table.biom", "hdf5", described=False).read_bytes()
    table = artifact(tmp_path / "table.qza", "FeatureTable[Frequency]", "feature-table.biom", content)
    taxonomy = artifact(tmp_path / "taxonomy.qza", "FeatureData[Taxonomy]", "taxonomy.tsv", TAXONOMY)
    rows = "#q2:types\tcategorical\tnumeric\n" + "".join(f"S{n}\t{n % 4}\t{n:02}\n" for n in range(12))
    for corner in ("#SampleID", "sample-id", "# a comment\nid"):
        sites = save(f"{corner}\tcage\tday\n{rows}", "sites.tsv")
        survey = read_survey(table, sites, taxonomy=taxonomy, rank="genus")
        assert_counts(survey, GENERA)
        assert survey.sites.dtypes.astype(str).to_dict() == {"cage": "category", "day": "int64"}
    with pytest.raises(QuadratError, match=r"Name its table in `survey\.taxonomy`"):
        read_survey(table, rank="genus")
    with pytest.raises(QuadratError, match=r"QIIME 2 Phylogeny\[Rooted\]"):
        read_survey(artifact(tmp_path / "tree.qza", "Phylogeny[Rooted]", "tree.nwk", "(a,b);"))


def shared(label, table):
    front = pd.DataFrame({"label": label, "Group": SAMPLES, "numOtus": table.shape[1]}, SAMPLES)
    return front.join(table).to_csv(sep="\t", index=False)


@pytest.mark.parametrize("label", ["0.03", "1", "ASV"])
def test_mothur(read, save, label):
    assert_counts(read(shared(label, READS)), READS)
    plain = ["Blautia(99);", "Blautia(80);", "Lachnospiraceae_unclassified(100);"]
    plain = [f"Bacteria(100);F(100);C(100);O(100);Lachnospiraceae(100);{end}" for end in plain]
    lines = zip(IDS, [*plain, "Bacteria;B;B;P;Prevotellaceae;Prevotella;"], strict=True)
    body = "".join(f"{name}\t{{size}}{lineage}\n" for name, lineage in lines)
    for content in ("OTU\tSize\tTaxonomy\n" + body.format(size="7\t"), body.format(size="")):
        assert_counts(read(shared(label, READS), taxonomy=save(content, "cons.taxonomy"), rank="genus"), GENERA)


@pytest.mark.parametrize("settings", [{"site": "Group"}, {"covariates": ["label"]}, {"species": "f1:f4"}])
def test_no_setting_makes_species_of_mothurs_first_columns(read, settings):
    assert_counts(read(shared("0.03", READS), **settings), READS)


def test_the_labels_of_a_shared_file_are_never_mixed(read):
    content = shared("0.01", READS) + shared("0.03", 2 * READS[["f1", "f2"]]).partition("\n")[2]
    with pytest.raises(QuadratError, match="has 2 labels"):
        read(content)
    assert_counts(read(content, sheet="0.03"), 2 * READS[["f1", "f2"]])


def nested(leaves):
    rows = {}
    for lineage, values in leaves.items():
        steps = lineage.split("|")
        for depth in range(1, len(steps) + 1):
            rows["|".join(steps[:depth])] = rows.get("|".join(steps[:depth]), 0) + values
    return pd.DataFrame(rows).T


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["MetaPhlAn 2", "MetaPhlAn 3", "MetaPhlAn 4", "turned"])
def test_only_one_rank_of_a_profile_counts(read, seed, form):
    shares = pd.DataFrame(100 * np.random.default_rng(seed).dirichlet(np.full(8, 0.3), 12), SAMPLES)
    strain = "|t__SGB1" if form == "MetaPhlAn 4" else ""
    table = nested({f"k__K{n // 6}|p__P{n // 3}|g__G{n // 2}{n // 3}|s__Sp_{n}{strain}": shares[n] for n in shares})
    table = table.round(5).rename_axis("ID" if form == "MetaPhlAn 2" else "clade_name")
    if form == "MetaPhlAn 3":
        table.insert(0, "NCBI_tax_id", 2)
    header, _, body = (table.T if form == "turned" else table).to_csv(sep="\t").partition("\n")
    second = "#SampleID" + "\tMetaphlan2_Analysis" * 12 + "\n"
    content = f"{header}\n{second}{body}" if form == "MetaPhlAn 2" else f"#mpa_v30\n{header}\n{body}"
    np.testing.assert_allclose(read(content).counts[[f"Sp {n}" for n in range(8)]], shares, atol=1e-4)
    for rank, number in ((None, 8), ("phylum", 3)):
        counts = read(content, rank=rank).counts
        assert counts.shape == (12, number) and np.allclose(counts.sum(axis=1), 100, atol=1e-3)


def test_reads_that_stop_at_a_higher_rank_are_kept_once(read):
    leaves = {"d__B|g__Blautia|s__Blautia obeum": READS.f1, "d__B|g__Blautia": READS.f2, "d__B": READS.f3}
    expected = {"Blautia obeum": READS.f1, "unclassified Blautia": READS.f2, "unclassified B": READS.f3}
    assert_counts(read(nested(leaves).rename_axis("#Classification").to_csv(sep="\t")), expected)
    direct = pd.DataFrame(leaves).T.rename_axis("#Classification").to_csv(sep="\t")
    with pytest.raises(QuadratError, match=r"`totals: \[\]`"):
        read(direct)
    assert_counts(read(direct, totals=[], rank="species"), expected)


@pytest.mark.parametrize(
    "content",
    [
        "name|taxonomy_id|taxonomy_lvl|A_num|A_frac|B_num|B_frac\nPoa a|1|S|5|0.5|0|0\nPoa b|2|S|5|0.5|7|1\n",
        "# git tag version 3\n# call: motus merge\n#consensus_taxonomy|NCBI_tax_id|A|B\nPoa a|10|5|0\nPoa b|NA|5|7\n",
        "# Constructed from biom file\n#OTU ID|A|B\nPoa a|5.0|0.0\nPoa b|5.0|7.0\n",
        "#Number of Samples: 2\n#perc|tot_all|tot_lvl|A_all|A_lvl|B_all|B_lvl|lvl_type|taxid|name\n"
        "100|17|0|10|0|7|0|R|1|root\n100|17|0|10|0|7|0|D|2|  Bacteria\n100|17|0|10|0|7|0|G|3|    Poa\n"
        "29|5|1|5|1|0|0|S|4|      Poa a\n24|4|4|4|4|0|0|S1|5|        Poa a K12\n71|12|12|5|5|7|7|S|6|      Poa b\n",
        "taxlevel|rankID|taxon|daughterlevels|total|A|B\n0|0|Root|1|17|10|7\n1|0.1|Bacteria|2|17|10|7\n"
        "2|0.1.1|Poa_a|0|5|5|0\n2|0.1.10|Poa_b|0|12|5|7\n",
        "Representative_Sequence|total|A|B\nPoa a|5|5|0\nPoa b|12|5|7\n",
        "file|percent|reads|taxon_id|taxon_name\nA|50|5|1|Poa a\nA|50|5|NA|Poa b\nB|100|7|NA|Poa b\n",
        "# Pathway|A_Abundance|B_Abundance\nPoa a|5|0\nPoa a¦g__G.s__G_a|4|0\nPoa b|5|7\nPoa b¦unclassified|5|7\n",
    ],
    ids=["Bracken", "mOTUs", "BIOM as text", "Kraken", "mothur's summary", "mothur's counts", "Kaiju", "HUMAnN"],
)
@pytest.mark.parametrize("by_name", [False, True])
def test_other_profilers(read, content, by_name):
    samples = re.findall(r"\b[AB](?:_num|_all|_Abundance)?(?=[|\n])", content)[:2]
    settings = {"site": "file" if content.startswith("file") else samples} if by_name else {}
    survey = read(content.replace("|", "\t").replace("¦", "|"), **settings)
    assert_counts(survey, pd.DataFrame({"Poa a": [5, 0], "Poa b": [5, 7]}, ["A", "B"]))


def test_a_compressed_count_table_is_not_read_as_decimals(read):
    with pytest.raises(QuadratError, match="compress=f"):
        read("#Compressed Format: groupIndex,abundance.\nRepresentative_Sequence\ttotal\tA\tB\nr1\t7\t2,7\n")


def test_one_samples_report_is_no_survey(read):
    with pytest.raises(QuadratError, match="Merge the samples first"):
        read(" 10.00\t1\t1\tU\t0\tunclassified\n 90.00\t9\t0\tR\t1\troot\n 90.00\t9\t9\tD\t2\t  Bacteria\n")
    profile = (
        "#mpa_v30\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
    )
    assert read(profile + "k__B\t2\t100.0\t\nk__B|p__P\t2|9\t100.0\t\n").counts.values.tolist() == [[100]]


@pytest.mark.parametrize("turned", [False, True])
def test_dada2(read, save, turned):
    table = READS.set_axis([base * 60 for base in "ACGT"], axis=1)
    ranks = {"Family": ["Lachnospiraceae"] * 3 + ["P"], "Genus": ["Blautia", "Blautia", "NA", "Prevotella"]}
    taxa = save(pd.DataFrame(ranks, table.columns).to_csv(), "taxa.csv")
    content = (table.T if turned else table).to_csv()
    assert_counts(read(content), table)
    assert_counts(read(content, taxonomy=taxa, rank="genus"), GENERA)


def test_namesakes_in_different_families_stay_apart(read):
    content = "#OTU ID\tA\ttaxonomy\n1\t3\tk__B;f__F;g__Clostridium\n2\t4\tk__B;f__G;g__Clostridium\n3\t5\tUnassigned\n"
    assert list(read(content, rank="genus").counts) == ["Clostridium (F)", "Clostridium (G)", "unclassified"]


def test_reads_are_relative_unless_something_says_otherwise(tmp_path):
    survey = read_survey(path := biom_file(tmp_path / "table.biom", "json"))
    counts, sites = survey.counts, survey.sites.assign(total=survey.totals)
    stated = quadrat.fit(READS, sites, "~ diet", relative=True).coefficients
    pd.testing.assert_frame_equal(quadrat.fit(counts, sites, "~ diet").coefficients, stated)
    assert quadrat.correlate(counts, measure="copula").treatment.relative
    assert not quadrat.fit(counts, sites, "~ diet", relative=False).stated.relative
    assert not quadrat.fit(counts, sites, "~ diet", offset="log(total)").stated.relative
    assert not read_survey(path, presence=True).counts.attrs
    assert not read_survey(path, keep_species="f1").counts.attrs
