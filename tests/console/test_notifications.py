"""Mail and chat, set up in the browser and with the command, on a real server."""

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.chat import SECRET, ChatRoom
from tests.support.console_cluster import CLUSTER
from tests.support.mail import Mailbox
from tests.support.pages import button, choose, field, send_dialog, visit
from tests.support.server import Server
from tests.support.waiting import until


def test_an_admin_sets_destinations_and_a_person_chooses_what_is_mailed(browsers):
    with Mailbox() as mailbox, ChatRoom() as room, Server(ALLOT_MAIL_URL=mailbox.url, no_proxy="127.0.0.1") as server:
        server.apply(CLUSTER)
        ana = browsers.open(server, "ana", "/account?tab=notifications")
        expect(ana.get_by_text("No mail can be sent: you have no address.")).to_be_visible()
        field(ana, "Someone else stopped a job: By mail").check()

        admin = browsers.open(server, "admin", "/admin/users")
        choose(admin, "ana", "Edit")
        field(admin, "Mail address").fill("ana@example.org")
        send_dialog(admin, "Save")
        expect(ana.get_by_text("Mail goes to ana@example.org.")).to_be_visible()
        assert_accessible(ana)
        visit(admin, "/teams/vision", "Vision")
        button(admin, "Set up a chat").click()
        field(admin, "Apprise URL").fill(room.url)
        field(admin, "Someone else stopped a job").check()
        send_dialog(admin, "Save")
        button(admin, "Send a test").click()
        expect(admin.get_by_text("The chat took the test.")).to_be_visible()

        flags = "--no-console", "all", "--console", "job-stopped,job-failed"
        rows = [line.split() for line in server.cli("notifications", "set", *flags, user="ana").stdout.splitlines()]
        assert ["job-stopped", "yes", "yes"] in rows and ["job-ended", "no", "no"] in rows
        room.answering.clear()
        job = server.submit("ana", "detector")
        server.act("admin", "cancel", job)
        assert f"{server.url}/jobs/{job}" in mailbox.wait_for("ana@example.org", "cancelled by admin").get_content()
        until("the chat is told", lambda: "cancelled by admin" in room.posts[-1]["message"])
        assert SECRET not in server.log()
        ana.close()
        admin.close()
        # The server now has to stop while the chat still hangs.
