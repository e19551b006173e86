import json

from portal.cli.main import main


def test_each_question_names_the_option_that_answers_it(tmp_path, capsys):
    path = tmp_path / "roster.csv"
    path.write_bytes("Name,Username,Skupinka\nMădălina Pop,mpop,Tiles\n".encode("cp1250"))
    command = ["check", "roster", str(path), "--json"]
    for result, option, value in [
        ("ambiguous", "--encoding", "cp1250"),
        ("refuse", "--mail-domain", "example.edu"),
        ("ambiguous", "--column", "Skupinka=team"),
    ]:
        assert main(command) == 1
        answer = json.loads(capsys.readouterr().out)
        assert (answer["result"], option in answer["message"]) == (result, True)
        command += [option, value]
    assert main(command) == 0
    (person,) = json.loads(capsys.readouterr().out)["people"]
    assert (person["name"], person["email"], person["team"]) == ("Mădălina Pop", "mpop@example.edu", "Tiles")
    main([word for word in command if word != "--json"])
    assert "Name=name, Username=cluster_username, Skupinka=team" in capsys.readouterr().out
