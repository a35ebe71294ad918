"""The work of a `crewroom run` session becomes a changeset."""

import signal

from tests.cli.repositories import commit_files
from tests.realms import eventually
from tests.runner.environments import shell


def changed_paths(ada, work):
    return [file["path"] for file in ada("changeset.get", work=work)["files"]]


def test_it_starts_from_head_and_its_work_is_merged_without_init(desk, ada, merge):
    (desk.folder / "cart.py").write_text("unsaved\n")
    result = desk.run("cat cart.py; echo 1 > tax.py; git add .; git commit -qm 'Add tax'")
    assert result.stdout == "total = 1\n"
    assert "uncommitted edits stay behind" in result.stderr
    assert not (desk.folder / "tax.py").exists()
    [changeset] = ada("changeset.list")["items"]
    assert (changeset["title"], changeset["author"]) == ("Add tax", "sh_shop")
    assert f"Changeset {changeset['work']} is ready" in result.stderr
    assert merge(changeset["work"])
    assert (desk.folder / "tax.py").exists()

    desk.run("test -e tax.py && echo 2 > tip.py", "--resume")
    assert changed_paths(ada, ada("changeset.list")["items"][0]["work"]) == ["tip.py"]


def test_a_resumed_session_fixes_its_check_and_amends_the_same_changeset(desk, ada):
    desk.add_workspace('setup = "echo x > installed"', 'check = "test -e fixed"')
    assert "failed its check" in desk.run("test -e installed && touch tax.py").stderr
    assert "is ready" in desk.run("test -e tax.py && touch fixed", "--resume").stderr
    assert "is ready" in desk.run("true", "--resume", 1).stderr
    desk.run("touch tip.py", "--resume")
    [listed] = ada("changeset.list")["items"]
    assert len(ada("changeset.get", work=listed["work"])["versions"]) == 3
    assert changed_paths(ada, listed["work"]) == ["fixed", "tax.py", "tip.py"]


def test_sessions_side_by_side_have_their_own_files_and_resolve_a_conflict(desk, ada, merge):
    desk.add_workspace()
    first, second = (desk.hold(f"echo {number} > cart.py") for number in (1, 2))
    assert "another terminal" in desk.run("true", "--resume", 1, code=5).stderr
    assert desk.crewroom("run", "--list").stdout.count("running") == 2
    first.communicate()
    second.send_signal(signal.SIGHUP)  # as when its window is closed
    second.communicate()
    theirs, ours = ada("changeset.list")["items"]
    assert (ours["author"], theirs["author"]) == ("sh_shop", "sh_shop2")
    assert "@sh_shop3 works" in desk.run("true").stderr  # the others have unmerged work

    assert (merge(ours["work"]), merge(theirs["work"])) == (True, False)
    assert "still have merge conflicts" in desk.run("true", "--resume", 2, code=1).stderr
    desk.run("echo 3 > cart.py", "--resume", 2)
    assert merge(theirs["work"])
    assert (desk.folder / "cart.py").read_text() == "3\n"


def test_the_agents_copy_of_the_target_catches_up_once_git_can_move_it(desk):
    desk.add_workspace()
    # The hook refuses the first move of a branch, as git does while that branch is checked out.
    refuse_once = 'test $1 != prepared || ! rm "$(git rev-parse --git-dir)/busy"'
    set_up = (
        'cd "$(git rev-parse --git-dir)"; mkdir -p hooks; touch busy; '
        f"echo '{refuse_once}' > hooks/reference-transaction; chmod +x hooks/*; cd - > /dev/null"
    )
    wait_for_main = "until git cat-file -e main:tax.py; do sleep 0.2; done"
    session = desk.hold(set_up, then=f'{wait_for_main}; ls "$(git rev-parse --git-dir)"')
    commit_files(desk.folder, {"tax.py": ""})
    listed = session.communicate(timeout=60)[0].split()
    assert ("HEAD" in listed, "busy" in listed) == (True, False)


def test_an_agent_submits_its_task_while_it_runs_and_later_work_is_a_new_one(desk, ada, merge):
    desk.add_workspace()
    task = ada("work.create", title="Add tax")["id"]
    submit = f"touch tax.py; git add .; git commit -qm Tax; crewroom changeset submit {task} >&2"
    wait_for_main = "until git cat-file -e main:tax.py; do sleep 0.2; done"
    session = desk.hold(submit, then=f"{wait_for_main}; touch tip.py")
    eventually(lambda: ada("work.get", work=task)["state"] == "done", 60)
    assert merge(task)
    session.communicate()
    newest = ada("changeset.list")["items"][0]
    assert (newest["work"] != task, changed_paths(ada, newest["work"])) == (True, ["tip.py"])


def test_work_that_could_not_be_submitted_is_kept_and_submitted_later(desk, ada):
    desk.add_workspace()
    session = desk.hold("touch tax.py")
    ada("member.deactivate", member="sh_shop")
    assert "crewroom run --resume 1 -- true" in session.communicate()[1]
    assert (session.returncode, ada("changeset.list")["items"]) == (1, [])
    assert "not submitted" in desk.crewroom("run", "--list").stdout
    ada("member.reactivate", member="sh_shop")
    desk.crewroom("run", "--resume", 1, "--", "true")
    assert changed_paths(ada, ada("changeset.list")["items"][0]["work"]) == ["tax.py"]


def test_someone_who_cannot_add_a_workspace_gets_a_branch(desk, ada):
    result = desk.run("touch tax.py", CREWROOM_TOKEN=desk.machine.token("bo"))
    branch = shell(desk.folder, "git branch --list 'crewroom/*'").strip()
    assert f"on the branch {branch}." in result.stderr
    assert "tax.py" in shell(desk.folder, f"git ls-tree {branch}")
    assert not desk.settings.exists()


def test_after_a_rebase_the_changeset_holds_only_its_own_work(desk, ada):
    desk.add_workspace()
    rebase = "until git cat-file -e main:other.py; do sleep 0.2; done; git rebase -q main"
    session = desk.hold("touch tax.py; git add .; git commit -qm Tax", then=rebase)
    shell(
        desk.folder, "touch other.py; git add .; git -c user.name=A -c user.email=a@b commit -qm B"
    )
    session.communicate()
    assert changed_paths(ada, ada("changeset.list")["items"][0]["work"]) == ["tax.py"]
