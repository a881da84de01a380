from playwright.sync_api import expect


def test_an_issues_life(team, browser):
    page = browser.page_of(team.owner)
    blocked = []
    page.on(
        "console", lambda message: "Content Security" in message.text and blocked.append(message)
    )
    page.get_by_role("link", name=str(team.repository)).click()
    page.get_by_role("link", name="Issues", exact=True).click()
    page.get_by_role("link", name="Labels").click()
    page.get_by_role("link", name="New label").click()
    page.get_by_label("Name").fill("bug")
    page.keyboard.press("Enter")

    page.get_by_role("link", name="Issues", exact=True).click()
    page.get_by_role("link", name="New issue").click()
    page.get_by_label("Title").fill("The kettle leaks")
    page.get_by_label("Description").fill("It is **wet** in here.")
    page.get_by_role("button", name="Open issue").click()
    expect(page.locator(".markdown strong")).to_have_text("wet")

    page.get_by_role("link", name="Assign or label").click()
    page.get_by_label("bug").check()
    page.get_by_label(team.member.login, exact=True).check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("aside")).to_contain_text(team.member.login)

    page.get_by_label("Comment").fill("Mopped up.")
    page.get_by_role("button", name="Close issue").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Closed")
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Comment").fill("Mended.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Mended.")).to_be_visible()

    page.locator("aside").get_by_role("link", name="bug").click()
    expect(page.get_by_text("No issue matches")).to_be_visible()
    page.get_by_role("link", name="Closed").click()
    page.get_by_role("link", name="The kettle leaks").click()
    page.get_by_role("button", name="Reopen issue").click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete comment").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Open")
    expect(page.get_by_text("Mended.")).to_have_count(0)
    assert blocked == []
    assert "default-src 'self'" in page.reload().headers["content-security-policy"]


def test_a_mention_travels_from_one_users_comment_to_anothers_inbox(team, browser, processes):
    author, reader = browser.page_of(team.owner), browser.page_of(team.member)
    author.goto(team.issue.get_absolute_url())
    author.get_by_label("Comment").fill(f"What do you think, @{team.member}?")
    author.get_by_role("button", name="Comment").click()
    assert processes.worker("--once", SITE_URL=browser.site).wait() == 0

    reader.reload()
    reader.get_by_role("link", name="Inbox 1").click()
    expect(reader.get_by_text("You were mentioned")).to_be_visible()
    reader.get_by_role("link", name=team.issue.title).click()
    expect(reader.locator(".post:target .mention")).to_have_text(f"@{team.member}")
    reader.get_by_role("link", name="Inbox", exact=True).click()
    reader.get_by_role("button", name="Done").click()
    expect(reader.get_by_text("You are all caught up")).to_be_visible()
