"""At import, turns camera images and focal stacks into the pyramids that `SlideReader` opens."""
