"""Small OpenSCENARIO files. Reference points are the centres of the outlines."""

ROAD = """<OpenDRIVE><header/><road id="1" length="2000" junction="-1"><link/>
<planView><geometry s="0" x="100" y="-20" hdg="0.5" length="2000"><line/></geometry></planView>
<lanes><laneSection s="0"><left><lane id="1"><width sOffset="0" a="3" b="0" c="0" d="0"/></lane>
</left><center><lane id="0"/></center><right><lane id="-1"><width sOffset="0" a="3.5"/></lane>
<lane id="-2"><width sOffset="0" a="4"/></lane></right></laneSection></lanes></road></OpenDRIVE>"""


def tags(path, inner=""):
    """tags("A/B x='1'", "...") is <A><B x='1'>...</B></A>."""
    for tag in reversed(path.split("/")):
        inner = f"<{tag}>{inner}</{tag.split()[0]}>"
    return inner


def body(name, kind, length, width):
    box = f'<Center x="0" y="0" z="0"/><Dimensions length="{length}" width="{width}" height="1"/>'
    return tags(f'ScenarioObject name="{name}"/{kind} name="{name}"/BoundingBox', box)


def lane(s, lane_id=-1, offset=0, turn=0):
    place = f'Position/LanePosition roadId="1" laneId="{lane_id}" s="{s}" offset="{offset}"'
    return tags(place, f'<Orientation type="relative" h="{turn}"/>')


def dynamics(tag, shape, dimension, value):
    return f'<{tag} dynamicsShape="{shape}" dynamicsDimension="{dimension}" value="{value}"/>'


def speed(target, shape="step", dimension="time", value=0):
    goal = tags("SpeedActionTarget", f'<AbsoluteTargetSpeed value="{target}"/>')
    how = dynamics("SpeedActionDynamics", shape, dimension, value)
    return tags("LongitudinalAction/SpeedAction", how + goal)


def trigger(condition, delay=0, edge="none", tag="StartTrigger"):
    head = f'Condition name="c" delay="{delay}" conditionEdge="{edge}"'
    return tags(f"{tag}/ConditionGroup/{head}", condition)


def after(seconds):
    return tags(f'ByValueCondition/SimulationTimeCondition value="{seconds}" rule="greaterThan"')


def by_ego(condition):
    who = tags('TriggeringEntities triggeringEntitiesRule="any"/EntityRef entityRef="Ego"')
    return tags("ByEntityCondition", who + tags("EntityCondition", condition))


def event(action, start="", name="e"):
    inner = tags(f'Action name="{name}-action"/PrivateAction', action) + start
    return tags(f'Event name="{name}" priority="parallel"', inner)


def scenario(events="", place=None, other_speed=10, ego_speed=10, kind="Vehicle", stop=8, head=""):
    """The car starts at s = 50 in lane -1. Each part of the file has a line of its own."""

    def init(name, position, value):
        actions = (tags("TeleportAction", position), speed(value))
        return tags(
            f'Private entityRef="{name}"', "".join(tags("PrivateAction", a) for a in actions)
        )

    size = (4, 2) if kind == "Vehicle" else (0.5, 0.5)
    actors = tags('Actors selectTriggeringEntities="false"/EntityRef entityRef="Other"')
    story = 'Story name="s"/Act name="a"/ManeuverGroup name="g" maximumExecutionCount="1"'
    inits = init("Ego", lane(50), ego_speed) + init("Other", place or lane(150), other_speed)
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            f'<OpenSCENARIO><FileHeader revMajor="1" revMinor="2"/>{head}',
            tags('RoadNetwork/LogicFile filepath="road.xodr"'),
            tags("Entities", body("Ego", "Vehicle", 4, 2) + body("Other", kind, *size)),
            "<Storyboard>" + tags("Init/Actions", inits),
            tags(story, actors + tags('Maneuver name="m"', events)) if events else "",
            trigger(after(stop), tag="StopTrigger") if stop else "",
            "</Storyboard></OpenSCENARIO>",
        ]
    )


def parameters(**values):
    each = (
        f'<ParameterDeclaration name="{name}" parameterType="double" value="{value}"/>'
        for name, value in values.items()
    )
    return tags("ParameterDeclarations", "".join(each))


def variation(distributions):
    inner = '<ScenarioFile filepath="base.xosc"/>' + distributions
    header = '<FileHeader revMajor="1" revMinor="2"/>'
    return tags("OpenSCENARIO", header + tags("ParameterValueDistribution", inner))


def save(folder, text, name="base.xosc"):
    (folder / "road.xodr").write_text(ROAD)
    (folder / name).write_text(text)
    return folder / name
