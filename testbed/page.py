"""What a person does on the page, through Playwright."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def add_class(page, name):
    page.locator("#new-class input").fill(name)
    page.keyboard.press("Enter")
    return page.get_by_role("button", name=f"Teach {name}")
