from hypothesis import example, given
from hypothesis import strategies as st

from fpd.cli.folders import Contents, folder_name, survey


def surveyed(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    survey(folder, [".png"], contents := Contents())
    return contents


def test_a_finger_is_named_by_a_folder_or_in_a_file_name_as_people_type_it(tmp_path):
    contents = surveyed(
        tmp_path,
        "ann/1.PNG",
        "ann/Left Thumb/1.png",
        "ann/ann_LeftThumb_2.png",
        "bob.png",
        "cy/right_ring.png",
    )
    counts = {name: {key: len(files) for key, files in own.items()} for name, own in contents.people.items()}
    assert counts == {"ann": {None: 1, "left-thumb": 2}, "bob": {None: 1}, "cy": {"right-ring": 1}}


def test_what_is_passed_over_is_listed_unless_it_is_a_desktops_clutter(tmp_path):
    contents = surveyed(
        tmp_path, "ann/notes.txt", "ann/old/1.png", "ann/Thumbs.db", "ann/._1.png", "__MACOSX/a.png", "bob/.x"
    )
    assert not contents.people
    assert sorted(path.name for path in contents.passed_over) == ["bob", "notes.txt", "old"]


@given(person=st.text("aÉ .%2F/\\:\0\n\x85\u202e", min_size=1, max_size=20))
@example(person="..")
@example(person="../a/%2F")
@example(person="Thumbs.db")
def test_any_id_comes_back_from_its_folders_name(tmp_path_factory, person):
    folder = tmp_path_factory.mktemp("export")
    assert list(surveyed(folder, f"{folder_name(person)}/1.png").people) == [person]
