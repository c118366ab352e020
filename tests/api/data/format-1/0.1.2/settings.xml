<?xml version="1.0" encoding="UTF-8"?>
<settings version="1">
    <device identity="opencl/Portable Computing Language/cpu" name="pthread-haswell-AMD EPYC"/>
    <experimental enabled="true"/>
    <memory provider="ledger"/>
</settings>
