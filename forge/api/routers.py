"""The API's prefixes. {owner} and {repo} are the resolver's, so the views do not take them."""

from ninja import Router

root = Router()
user = Router(tags=["accounts"])
organization = Router(tags=["organizations"])
repository = Router(tags=["repositories"])
star = Router(tags=["repositories"])

PREFIXES = {
    "": root,
    "/users/{owner}": user,
    "/orgs/{owner}": organization,
    "/repos/{owner}/{repo}": repository,
    "/user/starred/{owner}/{repo}": star,
}
