"""Two-word names for peers. There are enough for a full hub to find a free one in a few draws."""

import random
from collections.abc import Iterator
from itertools import count

_ADJECTIVES = """
agile airy alpine amber ample ancient aqua arctic ashen astral autumn azure balmy beige blue bold brave breezy bright
brisk bronze busy calm candid cedar cheery chill civic clear clever cloudy coastal cobalt cool copper coral cosmic cozy
crimson crisp curious cyan daring dawn deep deft dewy dusky dusty eager early earnest easy ebony elder emerald even
fair fancy fast fiery fine firm fleet fluent fond frank free fresh frosty gentle giant gilded glad glassy golden grand
grassy green grey handy happy hardy hazel hearty hidden honest humble icy indigo iron ivory jade jolly jovial keen kind
leafy level light lilac little lively lofty loyal lucid lucky lunar maple marble maroon mellow merry mighty mild mint
misty modest mossy neat nimble noble north oaken ochre olive onyx opal orange pale patient pearl plucky plum polar
polite prime proud pure quick quiet rapid ready regal rocky rosy round royal ruby russet rustic sable sage sandy scarlet
serene sharp shiny silent silky silver sleek smart smooth snowy solar solid spry steady steel stout sturdy sunny swift
tall tawny teal tidy topaz true velvet violet vivid warm wild windy wise witty young zesty
"""
_ANIMALS = """
albatross alpaca ant antelope badger bat bear beaver bee beetle bison bobcat buffalo bunting camel canary caribou carp
cat chamois cheetah cicada cobra cod colt condor cougar coyote crab crane cricket crow cuckoo curlew deer dingo dolphin
donkey dove dragon drake duck eagle eel egret eland elk emu ermine falcon fawn ferret finch firefly flamingo fox frog
gannet gazelle gecko gibbon giraffe goat goose gopher grebe grouse gull hamster hare harrier hawk hedgehog heron herring
hippo hornet horse hound husky ibex ibis iguana impala jackal jaguar jay kestrel kite kiwi koala koi lamb lark lemur
leopard linnet lion lizard llama lobster loon lynx macaw magpie mallard manatee mantis marlin marmot marten meerkat
merlin mink minnow mole moose moth mouse mule narwhal newt ocelot octopus okapi orca oriole oryx osprey otter owl ox
oyster panda panther parrot pelican penguin perch petrel pigeon pike plover pony puffin puma quail rabbit raccoon raven
rhino robin rook salmon sardine seal shark shrew skink sloth snail snipe sparrow squid stag starling stoat stork swallow
swan tapir tern thrush tiger toad toucan trout tuna turtle viper vole wagtail walrus warbler whale wolf wombat wren yak
zebra
"""
_DRAWS_BEFORE_NUMBERING = 50


def _shuffled(text: str) -> list[str]:
    words = text.split()
    random.shuffle(words)
    return words


def _all_in_turn() -> Iterator[str]:
    """No alias comes again before all others have, or a newcomer could get mail that was meant for one who left."""
    adjectives = _shuffled(_ADJECTIVES)
    animals = _shuffled(_ANIMALS)
    for shift in count():
        for position, adjective in enumerate(adjectives):
            animal = animals[(position + shift) % len(animals)]
            yield f"{adjective}-{animal}"


_turns = _all_in_turn()


def draw(attempt: int) -> str:
    alias = next(_turns)
    if attempt < _DRAWS_BEFORE_NUMBERING:
        return alias
    return f"{alias}{random.randrange(10**6)}"
